#include "io/read/foreign.h"

#include <ctype.h>
#include <strings.h>

typedef struct Signature {
    size_t offset;
    const char *bytes, *kind;
} Signature;

static const char web_page[] = "an HTML page, probably from a failed download";
static const char pickle[] = "a Python pickle, such as a PyTorch checkpoint; export it to ONNX";

static const Signature binary_signatures[] = {
    {0, "PK\x03\x04",
     "a zip archive, such as a PyTorch checkpoint; unpack it or export it to ONNX"},
    {0, "\x80\x02", pickle},
    {0, "\x80\x03", pickle},
    {0, "\x80\x04", pickle},
    {0, "\x80\x05", pickle},
    {0, "GGUF", "a GGUF file"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model; export it to ONNX"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x1f\x8b", "a gzip archive; unpack it"},
    {0, "\3757zXZ", "an xz archive; unpack it"},
    {0, "\x28\xb5\x2f\xfd", "a zstd archive; unpack it"},
    {4, "TFL3", "a TensorFlow Lite model"},
    {4, "ORTM", "a model in ONNX Runtime's own format"},
    {257, "ustar", "a tar archive; unpack it"},
};

/* These hold in any letter case, and after a byte order mark or blank lines. */
static const Signature text_signatures[] = {
    {0, "version https://git-lfs", "a Git LFS pointer; fetch the real file with `git lfs pull`"},
    {0, "<!doctype html", web_page},
    {0, "<html", web_page},
    {0, "<head", web_page},
    {0, "<?xml", "an XML document, probably from a failed download"},
    {0, "{\"", "a JSON document"},
    {0, "{\n", "a JSON document"},
    {0, "{\r\n", "a JSON document"},
};

static bool has_signature(Str bytes, const Signature *signature,
                          int (*compare)(const char *, const char *, size_t))
{
    size_t size = strlen(signature->bytes);
    return bytes.size >= signature->offset + size &&
           compare(bytes.at + signature->offset, signature->bytes, size) == 0;
}

static Str without_lead(Str text)
{
    size_t lead = has_signature(text, &(Signature){0, "\xef\xbb\xbf"}, strncmp) ? 3 : 0;
    while (lead < text.size && isspace((unsigned char)text.at[lead]))
        lead++;
    return (Str){text.at + lead, text.size - lead};
}

/* The length of a JSON header in 64 bits, then that header. */
static bool is_safetensors(Str bytes)
{
    return bytes.size > 8 && memcmp(bytes.at + 4, "\0\0\0\0{", 5) == 0;
}

const char *foreign_kind(Str bytes)
{
    if (bytes.size == 0)
        return "empty";
    if (is_safetensors(bytes))
        return "a safetensors file, which holds weights but no graph";
    for (size_t index = 0; index < COUNT_OF(binary_signatures); index++)
        if (has_signature(bytes, &binary_signatures[index], strncmp))
            return binary_signatures[index].kind;
    Str text = without_lead(bytes);
    for (size_t index = 0; index < COUNT_OF(text_signatures); index++)
        if (has_signature(text, &text_signatures[index], strncasecmp))
            return text_signatures[index].kind;
    return NULL;
}
