// Preloaded into Redis, this shifts its wall clock by the number of seconds in the file that RIG_CLOCK_FILE names.
#include <fcntl.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

int gettimeofday(struct timeval *now, void *zone) {
  char shift[32] = {0};
  int file = open(getenv("RIG_CLOCK_FILE"), O_RDONLY);
  if (file >= 0) {
    if (read(file, shift, sizeof shift - 1) < 0) shift[0] = 0;
    close(file);
  }
  struct timespec real;
  clock_gettime(CLOCK_REALTIME, &real);
  now->tv_sec = real.tv_sec + atol(shift);
  now->tv_usec = real.tv_nsec / 1000;
  return 0;
}
