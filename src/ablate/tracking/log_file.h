#pragma once

#include "ablate/base/log.h"
#include "ablate/tracking/journal.h"

namespace ablate {

// FOLDER/run.log: a line for each message, with its time and level, over all the attempts at a run.
class LogFile {
 public:
  LogFile(Store& store, const std::string& folder);

  void write(LogLevel level, std::string_view message);
  void write_error(std::string_view message) { write_line("ERROR", message); }
  // A line that another program printed, as it is.
  void write_output(std::string_view line) { journal_.append(std::string(line) + "\n"); }
  void refresh() { journal_.refresh(); }
  void flush() { journal_.flush(); }

 private:
  void write_line(std::string_view level, std::string_view message);

  Journal journal_;
};

}  // namespace ablate
