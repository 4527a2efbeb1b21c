// Runs the program that aarch64.py links in. Each result goes to stdout: its sizes, then its bytes.
#include <stdio.h>

#include "runtime.h"

typedef struct {
  int64_t rank, element_bytes;
  const void *overwritten_argument;
} result;

extern const tf2hlo_program program;
extern void *const inputs[];
extern void *outputs[];
extern int64_t input_sizes[], output_sizes[], result_count;
extern const result results[];

int main(void) {
  tf2hlo_call call = {inputs, input_sizes, outputs, output_sizes, .threads = 3};
  if (tf2hlo_run(&program, &call)) {
    fputs(call.message, stderr);
    return 1;
  }
  const int64_t *sizes = output_sizes;
  for (int64_t i = 0; i < result_count; i++) {
    fwrite(sizes, sizeof *sizes, results[i].rank, stdout);
    int64_t bytes = results[i].element_bytes;
    for (int64_t axis = 0; axis < results[i].rank; axis++) bytes *= *sizes++;
    fwrite(outputs[i] ? outputs[i] : results[i].overwritten_argument, 1, bytes, stdout);
  }
}
