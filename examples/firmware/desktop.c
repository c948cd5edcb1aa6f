/* The exported controller behind the link, as a process on Linux or macOS. Only this computer can
 * reach it. Usage: desktop [PORT]. It prints the URL for `twinlift hil --port`. */
#define _DEFAULT_SOURCE
#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "hil_link.h"

static int connection;

static void send_bytes(const uint8_t *bytes, size_t count) { send(connection, bytes, count, 0); }

static void serve(void) {
  static hil_link board;
  uint8_t bytes[4096];
  ssize_t count;

  setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
  hil_init(&board, send_bytes, NULL);
  while ((count = recv(connection, bytes, sizeof bytes, 0)) > 0)
    for (ssize_t i = 0; i < count; i++) hil_receive(&board, bytes[i]);
  close(connection);
}

int main(int argc, char **argv) {
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  struct sockaddr_in address = {.sin_family = AF_INET};
  socklen_t size = sizeof address;

  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  address.sin_port = htons(argc > 1 ? (uint16_t)atoi(argv[1]) : 0);
  signal(SIGPIPE, SIG_IGN);
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
  if (bind(listener, (struct sockaddr *)&address, size) || listen(listener, 1) ||
      getsockname(listener, (struct sockaddr *)&address, &size)) {
    perror("cannot listen");
    return 1;
  }
  printf("socket://127.0.0.1:%d\n", ntohs(address.sin_port));
  fflush(stdout);
  while ((connection = accept(listener, NULL, NULL)) >= 0) serve();
  return 1;
}
