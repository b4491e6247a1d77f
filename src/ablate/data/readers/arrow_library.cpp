#include "ablate/data/readers/arrow_library.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/util/float16.h>
#include <arrow/util/future.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>

#include "ablate/data/readers/cells.h"

// Everything here runs on the calling thread, since the process may fork afterwards.

namespace ablate {
namespace {

using arrow::Status;
using File = std::shared_ptr<arrow::io::RandomAccessFile>;
using Bytes = std::shared_ptr<arrow::Buffer>;

// The reader of Arrow's file format reads ahead on a pool of threads, whatever its options say.
class SameThreadFile final : public arrow::io::RandomAccessFile {
 public:
  explicit SameThreadFile(File file) : file_(std::move(file)) {}

  Status Close() override { return file_->Close(); }
  bool closed() const override { return file_->closed(); }
  arrow::Result<int64_t> Tell() const override { return file_->Tell(); }
  Status Seek(int64_t position) override { return file_->Seek(position); }
  arrow::Result<int64_t> GetSize() override { return file_->GetSize(); }
  arrow::Result<int64_t> Read(int64_t count, void* into) override { return file_->Read(count, into); }
  arrow::Result<Bytes> Read(int64_t count) override { return file_->Read(count); }
  arrow::Future<Bytes> ReadAsync(const arrow::io::IOContext& /*pool*/, int64_t position, int64_t count) override {
    return arrow::Future<Bytes>::MakeFinished(file_->ReadAt(position, count));
  }

 private:
  File file_;
};

Cell cell_at(const arrow::Array& array, int64_t index);

template <class Array>
auto view_at(const arrow::Array& array, int64_t index) {
  return static_cast<const Array&>(array).GetView(index);
}

template <class Array>
Cell integer_at(const arrow::Array& array, int64_t index) {
  return literal_cell(std::to_string(view_at<Array>(array, index)));
}

template <class Array>
Cell text_at(const arrow::Array& array, int64_t index) {
  return {Cell::Kind::kText, std::string(view_at<Array>(array, index))};
}

template <class Array>
Cell list_at(const arrow::Array& array, int64_t index) {
  const auto& lists = static_cast<const Array&>(array);
  std::vector<Cell> items;
  items.reserve(lists.value_length(index));
  for (int64_t i = 0; i < lists.value_length(index); ++i)
    items.push_back(cell_at(*lists.values(), lists.value_offset(index) + i));
  return list_cell(std::move(items));
}

Cell struct_at(const arrow::StructArray& array, int64_t index) {
  const auto bytes = array.GetFieldByName("bytes");
  const auto path = array.GetFieldByName("path");
  // How the `datasets` library stores an image: the file's contents, or else only its path.
  if (array.num_fields() == 2 && bytes && path && arrow::is_base_binary_like(bytes->type_id())) {
    if (bytes->IsNull(index)) return cell_at(*path, index);
    return {Cell::Kind::kBytes, cell_at(*bytes, index).text};
  }
  std::vector<std::string> keys;
  std::vector<Cell> values;
  for (int field = 0; field < array.num_fields(); ++field) {
    keys.push_back(array.type()->field(field)->name());
    values.push_back(cell_at(*array.field(field), index));
  }
  return object_cell(keys, values);
}

Cell cell_at(const arrow::Array& array, int64_t index) {
  using arrow::Type;
  if (array.IsNull(index)) return {};
  switch (array.type_id()) {
    case Type::BOOL: return literal_cell(view_at<arrow::BooleanArray>(array, index) ? "true" : "false");
    case Type::INT8: return integer_at<arrow::Int8Array>(array, index);
    case Type::INT16: return integer_at<arrow::Int16Array>(array, index);
    case Type::INT32: return integer_at<arrow::Int32Array>(array, index);
    case Type::INT64: return integer_at<arrow::Int64Array>(array, index);
    case Type::UINT8: return integer_at<arrow::UInt8Array>(array, index);
    case Type::UINT16: return integer_at<arrow::UInt16Array>(array, index);
    case Type::UINT32: return integer_at<arrow::UInt32Array>(array, index);
    case Type::UINT64: return integer_at<arrow::UInt64Array>(array, index);
    case Type::HALF_FLOAT:
      return number_cell(arrow::util::Float16::FromBits(view_at<arrow::HalfFloatArray>(array, index)).ToFloat());
    case Type::FLOAT: return number_cell(view_at<arrow::FloatArray>(array, index));
    case Type::DOUBLE: return number_cell(view_at<arrow::DoubleArray>(array, index));
    case Type::STRING: return text_at<arrow::StringArray>(array, index);
    case Type::LARGE_STRING: return text_at<arrow::LargeStringArray>(array, index);
    case Type::STRING_VIEW: return text_at<arrow::StringViewArray>(array, index);
    case Type::BINARY: return binary_cell(view_at<arrow::BinaryArray>(array, index));
    case Type::LARGE_BINARY: return binary_cell(view_at<arrow::LargeBinaryArray>(array, index));
    case Type::BINARY_VIEW: return binary_cell(view_at<arrow::BinaryViewArray>(array, index));
    case Type::FIXED_SIZE_BINARY: return binary_cell(view_at<arrow::FixedSizeBinaryArray>(array, index));
    case Type::LIST:
    case Type::MAP: return list_at<arrow::ListArray>(array, index);
    case Type::LARGE_LIST: return list_at<arrow::LargeListArray>(array, index);
    case Type::FIXED_SIZE_LIST: return list_at<arrow::FixedSizeListArray>(array, index);
    case Type::STRUCT: return struct_at(static_cast<const arrow::StructArray&>(array), index);
    case Type::EXTENSION: return cell_at(*static_cast<const arrow::ExtensionArray&>(array).storage(), index);
    case Type::DICTIONARY: {
      const auto& coded = static_cast<const arrow::DictionaryArray&>(array);
      return cell_at(*coded.dictionary(), coded.GetValueIndex(index));
    }
    default: {  // dates, times and decimals, as Arrow prints them
      const auto scalar = array.GetScalar(index);
      return scalar.ok() ? binary_cell((*scalar)->ToString()) : Cell{Cell::Kind::kNested, "null"};
    }
  }
}

void start(const char* format, const arrow::Schema& schema, const ArrowRequest& request) {
  const auto& metadata = schema.metadata();
  request.start(format, schema.field_names(), metadata ? metadata->Get("huggingface").ValueOr("") : "");
}

Status add_rows(const arrow::RecordBatch& batch, const ArrowRequest& request) {
  // The readers trust the offsets in a file.
  ARROW_RETURN_NOT_OK(batch.ValidateFull());
  const arrow::ArrayVector& columns = batch.columns();
  for (int64_t index = 0; index < batch.num_rows(); ++index) {
    std::vector<Cell> row;
    row.reserve(columns.size());
    for (const auto& column : columns) row.push_back(cell_at(*column, index));
    request.add(std::move(row));
  }
  return Status::OK();
}

Status add_batches(arrow::RecordBatchReader& reader, const ArrowRequest& request) {
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, reader.Next());
    if (!batch) return Status::OK();
    ARROW_RETURN_NOT_OK(add_rows(*batch, request));
  }
}

Status read_parquet(const File& file, const ArrowRequest& request) {
  constexpr int64_t kBatchRows = 256;  // few, since each may be an image
  parquet::ReaderProperties pages(arrow::system_memory_pool());
  pages.enable_buffered_stream();
  pages.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties batches(false);
  batches.set_pre_buffer(false);
  batches.set_batch_size(kBatchRows);

  parquet::arrow::FileReaderBuilder builder;
  ARROW_RETURN_NOT_OK(builder.Open(file, pages));
  ARROW_ASSIGN_OR_RAISE(const auto reader,
                        builder.memory_pool(arrow::system_memory_pool())->properties(batches)->Build());
  std::shared_ptr<arrow::Schema> schema;
  ARROW_RETURN_NOT_OK(reader->GetSchema(&schema));
  start("Parquet", *schema, request);
  for (int group = 0; group < reader->num_row_groups(); ++group) {
    ARROW_ASSIGN_OR_RAISE(const auto rows, reader->GetRecordBatchReader({group}));
    ARROW_RETURN_NOT_OK(add_batches(*rows, request));
  }
  return Status::OK();
}

Status read_any(const ArrowRequest& request) {
  ARROW_ASSIGN_OR_RAISE(const File file, arrow::io::ReadableFile::Open(request.path, arrow::system_memory_pool()));
  ARROW_ASSIGN_OR_RAISE(const auto signature, file->Read(4));
  ARROW_RETURN_NOT_OK(file->Seek(0));
  if (signature->ToString() == "PAR1") return read_parquet(file, request);

  arrow::ipc::IpcReadOptions options;
  options.use_threads = false;
  options.memory_pool = arrow::system_memory_pool();
  if (signature->ToString() != "ARRO") {
    ARROW_ASSIGN_OR_RAISE(const auto reader, arrow::ipc::RecordBatchStreamReader::Open(file, options));
    start("Arrow", *reader->schema(), request);
    return add_batches(*reader, request);
  }
  ARROW_ASSIGN_OR_RAISE(const auto reader,
                        arrow::ipc::RecordBatchFileReader::Open(std::make_shared<SameThreadFile>(file), options));
  start("Arrow", *reader->schema(), request);
  for (int index = 0; index < reader->num_record_batches(); ++index) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, reader->ReadRecordBatch(index));
    ARROW_RETURN_NOT_OK(add_rows(*batch, request));
  }
  return Status::OK();
}

}  // namespace

void ablate_read_arrow(ArrowRequest* request) {
  try {
    if (const Status status = read_any(*request); !status.ok()) request->error = status.ToString();
  } catch (const parquet::ParquetException& error) {
    request->error = error.what();
  }
}

}  // namespace ablate
