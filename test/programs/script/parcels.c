// Sends six parcels, whose padding differs and whose address is in one buffer. It is a library unless ALONE is defined.
#include <stdio.h>
#include <string.h>

enum speed { FAST, USUAL, SLOW };

struct size {
    char grade;
    long grams;
};

struct parcel {
    struct size size;
    enum speed speed;
    const char *to;
    const char *labels[2];
    const char *sender;
    struct {
        long marks[120];
    } route;
};

__attribute__((noipa)) void send_parcel(struct parcel *parcel, int number)
{
    __asm__ volatile("nop; nop; nop; nop; nop");
}

void send_all(void)
{
    char to[16];
    for (int number = 0; number < 6; number++) {
        struct parcel parcel = {.speed = number % 3, .to = to, .labels = {"paid", "fragile"}, .sender = (char *)-1};
        memset(&parcel.size, number, sizeof parcel.size);
        __asm__ volatile("" : : "r"(&parcel) : "memory");
        parcel.size.grade = 'a';
        parcel.size.grams = number % 2;
        snprintf(to, sizeof to, "town %d", number);
        send_parcel(&parcel, number);
    }
}

#ifdef ALONE
int main(void)
{
    send_all();
}
#endif
