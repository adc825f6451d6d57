// One thread clears a pointer between another's check of it and its use.
#include <pthread.h>

static int answer, *volatile current = &answer;

static void *clear(void *unused) {
  current = NULL;
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, clear, NULL);
  int status = current ? *current : 0;
  pthread_join(thread, NULL);
  return status;
}
