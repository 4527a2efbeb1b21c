#define _GNU_SOURCE
#include "tensorflow.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>

#ifdef __APPLE__
#define FRAMEWORK "@rpath/libtensorflow_framework.2.dylib"
#else
#define FRAMEWORK "libtensorflow_framework.so.2"
#endif

struct tf_api tf;

static void *framework;

void *tensorflow_symbol(const char *name) { return dlsym(framework, name); }

const char *find_tensorflow(void) {
  framework = dlopen(FRAMEWORK, RTLD_NOW | RTLD_NOLOAD);
  if (!framework) return FRAMEWORK;
#define TF_FIND(result, name, ...) \
  if (!(tf.name = tensorflow_symbol("TF_" #name))) return "TF_" #name;
  TF_FUNCTIONS(TF_FIND)
  return NULL;
}

bool fail(TF_Status *status, int code, const char *format, ...) {
  char message[512];
  va_list values;
  va_start(values, format);
  vsnprintf(message, sizeof message, format, values);
  va_end(values);
  tf.SetStatus(status, code, message);
  return false;
}
