struct Base {
    int x;
};
struct Left : Base {};
struct Right : Base {};
struct Both : Left, Right {
    int x;
};

__attribute__((noipa)) void show(Both *both)
{
    (void)both;
}

int main()
{
    Both both{{{1}}, {{2}}, 3};
    show(&both);
}
