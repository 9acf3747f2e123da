// Has a URL's password in each kind of wide string.
#include <uchar.h>
#include <wchar.h>

#define URL "pg://adé:PLANT-wide2@db/x"

struct peer {
    short port;
    char16_t array[40];
    const char16_t *utf16;
    const wchar_t *utf32, *plain;
};

__attribute__((noipa)) void connect_to(struct peer *peer) {
    __asm__ volatile("" : : "r"(peer) : "memory");
}

int main(void) {
    connect_to(&(struct peer){80, u"" URL, u"" URL, L"" URL, L"x://h:80/é"});
}
