# Written as for gcc. Each library is compiled in its own folder.
CFLAGS = -Wall -fPIC -pipe -fstack-protector-strong -MMD -MP

test: main.o counter/libcounter.a words/libwords.so
	$(CC) -o $@ main.o -Lcounter -lcounter words/libwords.so -Wl,-z,relro,-rpath,. -lpthread -lm

counter/libcounter.a:
	cd counter && $(CC) $(CFLAGS) -c util.c add.S unused.c && $(AR) rcs libcounter.a *.o

words/libwords.so:
	cd words && $(CC) $(CFLAGS) -shared -Wl,-soname,libwords.so -o libwords.so util.c
