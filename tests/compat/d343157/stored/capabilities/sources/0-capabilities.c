// One call, made five times under a policy: allowed twice, then refused for three reasons.
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

static void *draw(void *occasion)
{
    unsigned char bytes[8];
    const char *answer = getentropy(bytes, sizeof bytes) == 0 ? "allowed" : strerror(errno);
    printf("%s: %s\n", (const char *)occasion, answer);
    return NULL;
}

int main(void)
{
    draw("first call");
    draw("second call");
    draw("past the budget");

    pthread_t stranger;
    if (pthread_create(&stranger, NULL, draw, "with a stranger's token") != 0)
        return 1;
    pthread_join(stranger, NULL);

    sleep(2);
    draw("after the expiry");
    return 0;
}
