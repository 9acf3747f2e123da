#include <arpa/inet.h>
#include <string.h>
#include <sys/un.h>

#define SITE(declaration) __attribute__((noinline)) void declaration { asm volatile("" : : "r"(&it) : "memory"); }
SITE(any(const struct sockaddr *it))
SITE(stored(struct sockaddr_storage *it))
SITE(four(struct sockaddr_in it))
SITE(six(struct sockaddr_in6 *it))
SITE(local(struct sockaddr_un *it))

int main(void) {
    struct sockaddr_in in = {AF_INET, htons(8080)}, unset = {0, htons(1)};
    struct sockaddr_in6 in6 = {AF_INET6, htons(443)};
    struct sockaddr_un path = {AF_UNIX, "/run/a socket whose name is long"}, abstract = {AF_UNIX, "\0bus"};
    struct sockaddr_storage storage = {AF_NETLINK};
    inet_pton(AF_INET, "10.0.0.200", &in.sin_addr);
    inet_pton(AF_INET6, "2001:db8::ff00:42", &in6.sin6_addr);
    void *all[] = {&in, &in6, &path, &abstract, &storage};
    for (int at = 0; at < 5; at++) any((struct sockaddr *)all[at]);
    four(in);
    four(unset);
    in6.sin6_scope_id = 3;
    six(&in6);
    local(&path);
    memcpy(&storage, &in6, sizeof in6);
    stored(&storage);
}
