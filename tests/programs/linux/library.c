// A shared library for crashes.c.
void write_through(int *pointer)
{
    *pointer = 3; // library
}
