#pragma once

#include "ablate/data/source.h"
#include "ablate/data/table.h"

// Image files as a table: a row for each, with its path in `image` and the folder that it lies under in `label`.
namespace ablate {

// By the name, and also for kinds that cannot be decoded, so that those are refused and not passed over.
bool is_image_file(const DataFile& file);

// If most of the files are images, leaves out the others, with a note, and returns true.
bool keep_images(DataSource& source);

// For a source that keep_images accepted. Throws InputError.
Table image_folder_table(const DataSource& source, bool needs_labels);

// The folder below the source's that the file lies under, or empty.
std::string class_folder(const DataFile& file);

}  // namespace ablate
