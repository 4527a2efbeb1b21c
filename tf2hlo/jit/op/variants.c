#define _GNU_SOURCE
#include "variants.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_bytes(FILE *out, const TF_Tensor *tensor, device *d, TF_Status *status) {
  const size_t bytes = tf.TensorByteSize(tensor);
  unsigned char *data = malloc(bytes + 1);
  if (!data) return (void)fail(status, TF_RESOURCE_EXHAUSTED, "out of memory");
  copy_bytes(d, DOWNLOAD, data, tf.TensorData(tensor), bytes);
  if (copies_succeeded(d, status))
    for (size_t i = 0; i < bytes; i++) fprintf(out, "%02x", data[i]);
  free(data);
}

static void print_sizes(FILE *out, const TF_Tensor *tensor, char what) {
  for (int axis = 0; axis < tf.NumDims(tensor); axis++)
    fprintf(out, "%" PRId64 " ", what == 'r' ? -1 : tf.Dim(tensor, axis));
  fputc('=', out);
}

// The key, then ";<input><what><sizes>=<bytes in hex>" for each part of the question.
static char *answer(const char *key, char *question, device *d, TF_Status *status) {
  char *text = NULL;
  size_t length;
  FILE *out = open_memstream(&text, &length);
  if (out) fputs(key, out);
  for (; out && *question && tf.GetCode(status) == TF_OK; question++) {
    const int input = strtol(question, &question, 10);
    TF_Tensor *tensor = NULL;
    tf.GetInput(d->context, input, &tensor, status);
    if (!tensor) break;
    fprintf(out, ";%d%c", input, *question);
    print_sizes(out, tensor, *question);
    if (*question == 'v') print_bytes(out, tensor, d, status);
    tf.DeleteTensor(tensor);
  }
  if (!out || fclose(out)) fail(status, TF_RESOURCE_EXHAUSTED, "out of memory");
  if (tf.GetCode(status) == TF_OK) return text;
  free(text);
  return NULL;
}

static variant *add_variant(variants *v, const char *text, const char *key, TF_Status *status) {
  variant *added = malloc(sizeof *added + strlen(text) + strlen(key) + 2);
  if (!added) return fail(status, TF_RESOURCE_EXHAUSTED, "out of memory"), NULL;
  *added = (variant){.answer = (char *)(added + 1), .next = v->first};
  added->key = stpcpy(added->answer, text) + 1;
  strcpy(added->key, key);
  return v->first = added;
}

variant *find_variant(variants *v, const char *key, device *d, TF_Status *status) {
  variant *found = NULL;
  for (char *text; !found && (text = answer(key, v->question, d, status)); free(text)) {
    for (found = v->first; found && strcmp(found->answer, text);) found = found->next;
    if (found) continue;
    char reply[HOOK_MESSAGE_BYTES];
    const int code = call_hook(text, "", 0, NULL, reply, sizeof reply);
    if (code == ASK_AGAIN)
      strcpy(v->question, reply);
    else if (code)
      tf.SetStatus(status, code, reply);
    else
      found = add_variant(v, text, reply, status);
  }
  return found;
}

void delete_variants(variants *v, void (*delete_kernel)(void *)) {
  for (variant *next; v && v->first; v->first = next) {
    next = v->first->next;
    delete_kernel(v->first->kernel);
    free(v->first);
  }
  free(v);
}
