// Files and folders, in a temporary folder.
#include "show.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

static long size_of(const char *path)
{
    struct stat status;
    return stat(path, &status) ?: status.st_size;
}

static void contents(void)
{
    static char large[20000], back[20000];
    char text[32] = "";
    int file = open("a", O_RDWR | O_CREAT | O_EXCL, 0600);
    SHOW(open("a", O_RDWR | O_CREAT | O_EXCL, 0600));
    for (size_t i = 0; i < sizeof large; i++)
        large[i] = i * 7;
    SHOW(write(file, large, sizeof large));
    SHOW(pread(file, back, sizeof back, 100));
    SHOW(memcmp(back, large + 100, sizeof large - 100));
    SHOW(ftruncate(file, 5) | ftruncate(file, 9000) | fsync(file));
    SHOW(pread(file, back, sizeof back, 0));
    SHOW(back[4] + 1000 * back[5] + back[8999]);
    SHOW(pwrite(file, "far", 3, 3 << 20));
    SHOW(lseek(file, 0, SEEK_CUR));
    struct statvfs system;
    SHOW(fstatvfs(file, &system)
             ?: system.f_namemax * (system.f_bavail * system.f_frsize > 1 << 20));
    SHOW(statvfs(".", &system) ?: statvfs("missing", &system));
    SHOW(lseek(file, 1, SEEK_DATA));
    SHOW(lseek(file, 3 << 20, SEEK_HOLE));
    SHOW(lseek(file, 1 << 30, SEEK_DATA));
    SHOW(lseek(file, -2, SEEK_END));
    SHOW(readv(file, (struct iovec[]){{text, 1}, {text + 1, 8}}, 2));
    puts(text);
    int twin = dup(file);
    SHOW(lseek(twin, 0, SEEK_CUR));
    SHOW(unlink("a") | close(file));
    SHOW(pread(twin, text, 3, 3 << 20));
    SHOW(access("a", F_OK));
    SHOW(close(twin));
    SHOW(close(twin));

    FILE *stream = fopen("b", "w");
    fprintf(stream, "one %d\n", 1);
    fclose(stream);
    stream = fopen("b", "a+");
    fputs("two\n", stream);
    rewind(stream);
    while (fgets(text, sizeof text, stream))
        fputs(text, stdout);
    fclose(stream);
    SHOW(write(open("b", O_RDONLY), "x", 1));
    stream = tmpfile();
    SHOW(fwrite(large, 1, 5000, stream) + ftell(stream));

    fflush(stdout);
    int out = dup(1);
    dup2(open("c", O_WRONLY | O_CREAT, 0644), 1);
    puts("into the file");
    fflush(stdout);
    dup2(out, 1);
    SHOW(size_of("c"));
    SHOW(write(open("/dev/null", O_WRONLY), "x", 1) +
         read(open("/dev/urandom", O_RDONLY), text, 9));
}

static void names(void)
{
    struct stat status;
    SHOW(mkdir("d", 0755) | mkdir("d/e", 0755) | rename("b", "d/b") | link("d/b", "d/e/twin"));
    SHOW(mkdir("d", 0755));
    SHOW(mkdir("x/y", 0755));
    SHOW(rmdir("d"));
    SHOW(unlink("d"));
    SHOW(link("d/b", "new/"));
    SHOW(rmdir("c"));
    SHOW(rename("d", "d/e/f"));
    SHOW(rename("c", "d"));
    SHOW(open("c/x", O_RDONLY));
    SHOW(open("d", O_WRONLY));
    SHOW(stat("d/e/../b", &status) ?: status.st_nlink);
    SHOW(rename("c", "d/b") ?: size_of("d/b") * 100 + size_of("d/e/twin"));
    SHOW(chmod("d/b", 0640) | utimensat(AT_FDCWD, "d/b", (struct timespec[]){{5}, {7}}, 0));
    SHOW(stat("d/b", &status) ?: status.st_mode * 10 + status.st_mtime);
    int folder = open("d", O_RDONLY | O_DIRECTORY);
    SHOW(fstatat(folder, "e", &status, 0) ?: S_ISDIR(status.st_mode));
    for (int i = 0; i < 150; i++) {
        char name[32];
        sprintf(name, "many-with-long-names-%d", i);
        close(openat(folder, name, O_CREAT | O_WRONLY, 0600));
    }
    int count = 0;
    DIR *listing = opendir("d");
    for (struct dirent *entry; (entry = readdir(listing)); count++)
        if (entry->d_name[0] == 'm')
            unlinkat(folder, entry->d_name, 0);
    SHOW(count);
    closedir(listing);
    glob_t found;
    SHOW(glob("d/*", 0, NULL, &found) ?: found.gl_pathc);
    SHOW(chdir("d/e") ?: size_of("../b"));
    puts(strrchr(getcwd(NULL, 0), '/'));
    puts(strrchr(realpath("..", NULL), '/'));
}

static void copies(void)
{
    int from = open("from", O_RDWR | O_CREAT, 0600), to = open("to", O_RDWR | O_CREAT, 0600);
    off_t at = 9000;
    SHOW(pwrite(from, "end", 3, 9997));
    SHOW(sendfile(to, from, NULL, 6000));
    SHOW(lseek(from, 0, SEEK_CUR));
    SHOW(sendfile(to, from, &at, 6000));
    SHOW(at);
    SHOW(size_of("to"));
    SHOW(sendfile(-1, from, NULL, 1));
    SHOW(lseek(from, 0, SEEK_CUR));
}

static void *wait_for_lock(void *file)
{
    return (void *)(long)flock((long)file, LOCK_EX);
}

static void locks(void)
{
    int one = open("twin", O_RDWR), two = open("twin", O_RDWR);
    struct flock lock = {F_WRLCK, SEEK_SET, 0, 100}, hole = {F_UNLCK, SEEK_SET, 40, 20};
    SHOW(fcntl(one, F_SETLK, &lock) | fcntl(two, F_SETLK, &lock) | fcntl(one, F_SETLK, &hole));
    SHOW(fcntl(two, F_OFD_SETLK, &lock));
    SHOW(fcntl(two, F_OFD_SETLK, &(struct flock){F_WRLCK, SEEK_SET, 45, 10}));
    lock.l_start = 56;
    SHOW(fcntl(two, F_OFD_GETLK, &lock) ?: lock.l_start * 1000 + lock.l_len);
    SHOW(flock(one, LOCK_SH));
    SHOW(flock(two, LOCK_EX | LOCK_NB));
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, wait_for_lock, (void *)(long)two);
    usleep(2000);
    close(one);
    SHOW(pthread_join(thread, &result) ?: (long)result);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return remove(path);
}

int main(void)
{
    char folder[] = "/tmp/filesXXXXXX";
    if (!mkdtemp(folder) || chdir(folder))
        return 1;
    contents();
    names();
    copies();
    locks();
    SHOW(chdir("/") | nftw(folder, remove_one, 8, FTW_DEPTH));
    SHOW(access(folder, F_OK));
    fputs("flushed by exit\n", (fflush(stdout), fdopen(1, "w")));
}
