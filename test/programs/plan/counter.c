// A library whose thread-local equals the argument of `show`. With PADDING it is another library, that only has thread-locals.
#ifdef PADDING
__thread long padding[9] = {99};

long count(long value)
{
    return padding[0] + value;
}
#else
__thread long counted = 11;

__attribute__((noipa)) long show(long value)
{
    return value * value + counted;
}

long count(long value)
{
    counted = value;
    return show(value);
}
#endif
