// The program of a bare boot.
int main(void)
{
    return 0;
}
