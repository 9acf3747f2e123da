// Gives connect() an address, and no socket to connect.
#include <arpa/inet.h>

int main(void)
{
    struct sockaddr_in peer = {.sin_family = AF_INET, .sin_port = htons(8125), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return connect(-1, (struct sockaddr *)&peer, sizeof peer) != -1;
}
