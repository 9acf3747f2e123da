// A library with one thread-local, whose name is given as VARIABLE, and a function SETTER.
__thread int VARIABLE = -1;

void SETTER(int value)
{
    VARIABLE = value;
}
