// The part of TensorFlow's C API that the op uses. It is found in the running process, so building
// needs neither TensorFlow's headers nor its libraries.
#ifndef TF2HLO_TENSORFLOW_H
#define TF2HLO_TENSORFLOW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct TF_Status TF_Status;
typedef struct TF_Tensor TF_Tensor;
typedef struct TF_KernelBuilder TF_KernelBuilder;
typedef struct TF_OpDefinitionBuilder TF_OpDefinitionBuilder;
typedef struct TF_OpKernelConstruction TF_OpKernelConstruction;
typedef struct TF_OpKernelContext TF_OpKernelContext;
typedef struct TF_ShapeHandle TF_ShapeHandle;
typedef struct TF_ShapeInferenceContext TF_ShapeInferenceContext;
typedef struct TF_VariableInputLockHolder TF_VariableInputLockHolder;
typedef void TF_CopyFunction(TF_OpKernelContext *, TF_Tensor *source, TF_Tensor *destination);

typedef struct {
  size_t struct_size;
  bool on_host;
} TF_AllocatorAttributes;

enum { TF_UINT8 = 4, TF_STRING = 7, TF_BOOL = 10, TF_RESOURCE = 20 };
enum {
  TF_OK = 0,
  TF_INVALID_ARGUMENT = 3,
  TF_RESOURCE_EXHAUSTED = 8,
  TF_FAILED_PRECONDITION = 9,
  TF_UNIMPLEMENTED = 12,
  TF_INTERNAL = 13,
};

#define TF_COMMON_FUNCTIONS(X)                                                                     \
  X(TF_Status *, NewStatus, void)                                                                  \
  X(void, DeleteStatus, TF_Status *)                                                               \
  X(void, SetStatus, TF_Status *, int code, const char *)                                          \
  X(int, GetCode, const TF_Status *)                                                               \
  X(TF_Tensor *, NewTensor, int type, const int64_t *, int rank, void *, size_t,                   \
    void (*)(void *, size_t, void *), void *)                                                      \
  X(void, DeleteTensor, TF_Tensor *)                                                               \
  X(int, NumDims, const TF_Tensor *)                                                               \
  X(int64_t, Dim, const TF_Tensor *, int)                                                          \
  X(void *, TensorData, const TF_Tensor *)                                                         \
  X(TF_OpDefinitionBuilder *, NewOpDefinitionBuilder, const char *)                                \
  X(void, OpDefinitionBuilderAddInput, TF_OpDefinitionBuilder *, const char *)                     \
  X(void, OpDefinitionBuilderAddOutput, TF_OpDefinitionBuilder *, const char *)                    \
  X(void, OpDefinitionBuilderSetIsStateful, TF_OpDefinitionBuilder *, bool)                        \
  X(void, OpDefinitionBuilderSetShapeInferenceFunction, TF_OpDefinitionBuilder *,                  \
    void (*)(TF_ShapeInferenceContext *, TF_Status *))                                             \
  X(void, RegisterOpDefinition, TF_OpDefinitionBuilder *, TF_Status *)                             \
  X(TF_KernelBuilder *, NewKernelBuilder, const char *op, const char *device,                      \
    void *(*)(TF_OpKernelConstruction *), void (*)(void *, TF_OpKernelContext *),                  \
    void (*)(void *))                                                                              \
  X(void, RegisterKernelBuilder, const char *, TF_KernelBuilder *, TF_Status *)                    \
  X(void, OpKernelContext_Failure, TF_OpKernelContext *, TF_Status *)                              \
  X(int, ExpectedOutputDataType, TF_OpKernelContext *, int)                                        \
  X(void, GetInput, TF_OpKernelContext *, int, TF_Tensor **, TF_Status *)                          \
  X(void, SetOutput, TF_OpKernelContext *, int, const TF_Tensor *, TF_Status *)

// An exported op asks only for what it calls, so that it loads in older releases too.
#ifdef TF2HLO_EXPORTED_OP
#define TF_OWN_FUNCTIONS(X)                                                                        \
  X(TF_ShapeHandle *, NewShapeHandle, void)                                                        \
  X(void, DeleteShapeHandle, TF_ShapeHandle *)                                                     \
  X(TF_ShapeHandle *, ShapeInferenceContextScalar, TF_ShapeInferenceContext *)                     \
  X(TF_ShapeHandle *, ShapeInferenceContextVectorFromSize, TF_ShapeInferenceContext *, size_t)     \
  X(void, ShapeInferenceContextGetInput, TF_ShapeInferenceContext *, int, TF_ShapeHandle *,        \
    TF_Status *)                                                                                   \
  X(void, ShapeInferenceContextSetOutput, TF_ShapeInferenceContext *, int, TF_ShapeHandle *,       \
    TF_Status *)                                                                                   \
  X(void, ShapeInferenceContextWithRank, TF_ShapeInferenceContext *, TF_ShapeHandle *, int64_t,    \
    TF_ShapeHandle *result, TF_Status *)                                                           \
  X(void, ShapeInferenceContextSubshape, TF_ShapeInferenceContext *, TF_ShapeHandle *,             \
    int64_t start, int64_t end, TF_ShapeHandle *result, TF_Status *)                               \
  X(void, ShapeInferenceContextConcatenateShapes, TF_ShapeInferenceContext *, TF_ShapeHandle *,    \
    TF_ShapeHandle *, TF_ShapeHandle *result, TF_Status *)
#else
#define TF_OWN_FUNCTIONS(X)                                                                        \
  X(const char *, Message, const TF_Status *)                                                      \
  X(int, TensorType, const TF_Tensor *)                                                            \
  X(size_t, TensorByteSize, const TF_Tensor *)                                                     \
  X(size_t, DataTypeSize, int type)                                                                \
  X(void, OpDefinitionBuilderAddAttr, TF_OpDefinitionBuilder *, const char *)                      \
  X(void, ShapeInferenceContextSetUnknownShape, TF_ShapeInferenceContext *, TF_Status *)           \
  X(void, KernelBuilder_Priority, TF_KernelBuilder *, int32_t)                                     \
  X(void, KernelBuilder_TypeConstraint, TF_KernelBuilder *, const char *, int type, TF_Status *)   \
  X(void, OpKernelConstruction_GetAttrSize, TF_OpKernelConstruction *, const char *,               \
    int32_t *items, int32_t *bytes, TF_Status *)                                                   \
  X(void, OpKernelConstruction_GetAttrString, TF_OpKernelConstruction *, const char *, char *,     \
    size_t, TF_Status *)                                                                           \
  X(void, OpKernelConstruction_Failure, TF_OpKernelConstruction *, TF_Status *)                    \
  X(int, GetDeviceId, TF_OpKernelContext *)                                                        \
  X(TF_Tensor *, AllocateTemp, TF_OpKernelContext *, int type, const int64_t *, int rank,          \
    TF_AllocatorAttributes *, TF_Status *)                                                         \
  X(int, NumInputs, TF_OpKernelContext *)                                                          \
  X(int, NumOutputs, TF_OpKernelContext *)                                                         \
  X(int, InputDatatype, TF_OpKernelContext *, int)                                                 \
  X(TF_Tensor *, AllocateOutput, TF_OpKernelContext *, int, int type, const int64_t *, int rank,   \
    size_t, TF_Status *)                                                                           \
  X(void, MaybeLockVariableInputMutexesInOrder, TF_OpKernelContext *, bool exclusive, bool sparse, \
    const int *, size_t, TF_CopyFunction *, TF_VariableInputLockHolder **, TF_Status *)            \
  X(void, ReleaseVariableInputLockHolder, TF_VariableInputLockHolder *)                            \
  X(void, GetInputTensorFromVariable, TF_OpKernelContext *, int, bool lock_held, bool variant,     \
    bool sparse, TF_CopyFunction *, TF_Tensor **, TF_Status *)
#endif

#define TF_FUNCTIONS(X) TF_COMMON_FUNCTIONS(X) TF_OWN_FUNCTIONS(X)
#define TF_DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
extern struct tf_api {
  TF_FUNCTIONS(TF_DECLARE)
} tf;

// Fills `tf`. Returns NULL, or the name of what this process lacks.
const char *find_tensorflow(void);
// Once that has succeeded: any symbol of the same library, or NULL.
void *tensorflow_symbol(const char *name);

// Sets the status and returns false.
__attribute__((format(printf, 3, 4))) bool fail(TF_Status *, int code, const char *format, ...);

#endif
