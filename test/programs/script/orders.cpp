// Ships three orders. Each has a name that is too long to lie within its string.
#include <string>

struct Order {
    int number;
    std::string name;
};

__attribute__((noipa)) void ship(Order *order)
{
    __asm__ volatile("nop; nop; nop; nop; nop");
}

int main()
{
    for (int number = 0; number < 3; number++) {
        Order order{number, "the name of order " + std::to_string(number)};
        ship(&order);
    }
}
