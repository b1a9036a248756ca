/* Tensors: a dtype, dims, and bytes that are borrowed or not computed yet. */
#ifndef REGRAFT_MODEL_TENSOR_H
#define REGRAFT_MODEL_TENSOR_H

#include "optimizer/model/dtype.h"
#include "optimizer/model/limits.h"

/* A file that is mapped read-only for as long as its job lives. */
typedef struct MappedFile {
    const char *at;
    size_t size;
    int descriptor; /* -1 if it was closed, to spare descriptors */
    bool stays;     /* in memory once it is read, since it is too small to be worth releasing */
} MappedFile;

/* Takes bytes of one of the tensors that a tiling computes, at their offset in it. */
typedef struct Sink Sink;
struct Sink {
    void (*put)(const Sink *sink, uint32_t output, size_t offset, Str bytes);
    void *context;
};

/* The cheapest way to compute all of a tensor, or of several at once: in tiles, each of which may
 * give bytes from all over them. Together they give every byte once. */
typedef struct Tiling Tiling;
struct Tiling {
    size_t count;

    /* Several threads may call it at once. It may leave scratch memory for the caller to reset. */
    void (*compute)(Worker *worker, const Tiling *tiling, size_t index, const Sink *sink);
    const void *context;
    uint32_t threads; /* more would only take more memory */
};

/* Bytes of mapped weights that may be resident at a time. */
enum { MOST_RESIDENT = 48 << 20 };

/* The way to compute a tensor's bytes. A large fold is kept deferred until it is written, so
 * that it passes through memory a band at a time. Only a lack of memory can make it fail. */
typedef struct Deferred Deferred;
struct Deferred {
    size_t band; /* `compute` starts at a multiple of this, and ends at one or at the end */

    /* Writes bytes [offset, offset + size) to `into`, which is aligned to 8 bytes. Several threads
     * may call it at once. It may leave scratch memory for the caller to reset. */
    void (*compute)(Worker *worker, const Deferred *deferred, size_t offset, size_t size,
                    void *into);

    /* Calls `tensor_release` on what `compute` reads. */
    void (*release)(const Deferred *deferred);

    size_t resident; /* bytes of files that it reads, and of any result that it computes whole */

    const Tiling *tiling; /* may be NULL */
    uint32_t output;      /* which of that one's tensors it is */

    bool is_of_weights; /* it reads stored floats that vary, so its own are taken to vary too */
};

/* Whether the pages that it maps stay until `release`, to serve its other bands and tiles. */
static inline bool deferred_keeps_pages(const Deferred *deferred)
{
    return deferred->resident <= MOST_RESIDENT;
}

typedef struct Tensor {
    Dtype dtype;
    uint32_t rank; /* at most MAX_RANK */
    const int64_t *dims;
    const void *data;         /* laid out as ONNX's raw_data, at any alignment; or a Str each */
    size_t size;              /* of the data, in bytes */
    const MappedFile *file;   /* the file that `data` points into, if any */
    const Deferred *deferred; /* set instead of `data` */
} Tensor;

/* The bytes that `data` takes for this dtype and these dims. False if a dim is negative, the size
 * overflows or the dtype is unknown. */
bool tensor_size_for(Dtype dtype, Ints dims, size_t *size);

static inline Ints tensor_dims(const Tensor *tensor)
{
    return (Ints){tensor->dims, tensor->rank};
}

/* The number of elements. */
size_t tensor_count(const Tensor *tensor);

/* One element of a tensor that has data, of any class but CLASS_OTHER. */
double tensor_double_at(const Tensor *tensor, size_t index);
int64_t tensor_int_at(const Tensor *tensor, size_t index); /* integers and bools only */

/* Stores one element, converted as a C cast would. The number must be in the dtype's range. */
void element_set_double(Dtype dtype, void *data, size_t index, double number);
void element_set_int(Dtype dtype, void *data, size_t index, int64_t number);

/* Some bytes of a tensor that has data, without its dtype and dims. */
static inline Tensor tensor_part(const Tensor *tensor, size_t offset, size_t size)
{
    return (Tensor){
        .data = (const char *)tensor->data + offset, .size = size, .file = tensor->file};
}

static inline size_t tensor_file_offset(const Tensor *tensor)
{
    return (size_t)((const char *)tensor->data - tensor->file->at);
}

/* Copies bytes of a tensor that has data, and leaves few of them resident. */
void tensor_read(const Tensor *tensor, size_t offset, size_t size, void *into);

/* The same into scratch memory. The copy has the dtype and dims of the whole. */
Tensor tensor_copied(Worker *worker, const Tensor *tensor, size_t offset, size_t size);

/* The same for any tensor: a deferred one computes the bands that hold the bytes. */
Tensor tensor_run(Worker *worker, const Tensor *tensor, size_t offset, size_t size);

/* The tensor with aligned data: itself if it has that, else a copy in scratch memory. */
Tensor tensor_loaded(Worker *worker, const Tensor *tensor);

/* Whether dtype, dims and bytes are the same. Both have data. */
bool tensor_equal(const Tensor *a, const Tensor *b);

/* Takes the pages of a large mapped tensor out of resident memory. They come back if read. */
void tensor_release(const Tensor *tensor);

/* The same for a mapped tensor of any size, and for all pages that reading it may have brought. */
void tensor_release_near(const Tensor *tensor);

/* As `Deferred.resident`. */
static inline size_t tensor_resident(const Tensor *tensor)
{
    return tensor->deferred ? tensor->deferred->resident : tensor->file ? tensor->size : 0;
}

#endif
