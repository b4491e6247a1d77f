#pragma once

#include "ablate/data/readers/byte_stream.h"
#include "ablate/data/readers/piece_writer.h"

// The format of MNIST and its kin: unsigned bytes in the shape [count, height, width], or with a last axis of 3
// colours.
namespace ablate {

// As in train-images-idx3-ubyte.gz or digits.idx.
bool is_idx_name(const fs::path& path);

// Gives the column `image`, as PGM or PPM files, and `label` from the file that is named alike, such as
// train-labels-idx1-ubyte.gz. Throws InputError, also when that file is missing and `needs_labels`.
void read_idx(const DataFile& file, ByteStream& bytes, bool needs_labels, PieceWriter& writer);

}  // namespace ablate
