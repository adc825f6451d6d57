AC_INIT([project], [1])
AC_PROG_CC
AC_CHECK_FUNC([pipe], [pipe=1])
AC_CHECK_FUNC([kqueue], [kqueue=1])
AC_CHECK_FUNC([fork], [fork=1])
AC_CHECK_FUNC([epoll_create], [epoll=1])
AC_CHECK_LIB([z], [deflate], [zlib=1])
AC_CHECK_SIZEOF([long])
AC_RUN_IFELSE([AC_LANG_PROGRAM()], [runs=1])
CFLAGS=-mavx2
AC_COMPILE_IFELSE([AC_LANG_PROGRAM()], [avx=1])
CFLAGS=-Wshadow
AC_COMPILE_IFELSE([AC_LANG_PROGRAM()], [shadow=1])
echo "pipe=$pipe kqueue=$kqueue fork=$fork epoll=$epoll zlib=$zlib long=$ac_cv_sizeof_long" \
    "avx=$avx shadow=$shadow runs=$runs" >answers
