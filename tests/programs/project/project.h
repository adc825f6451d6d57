extern long counter;
extern int is_ready;

void count(void);
void count_in_assembly(long *number);
const char *word(void);
