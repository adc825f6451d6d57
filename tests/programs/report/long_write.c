// Draws random bytes, and then writes 3,000 others in one call.
#include <string.h>
#include <unistd.h>

int main(void)
{
    static char text[3000], drawn[16];
    getentropy(drawn, sizeof drawn);
    memset(text, '.', sizeof text);
    memcpy(text + 2900, "total: 41 <b>", 13);
    return write(1, text, sizeof text) < 0;
}
