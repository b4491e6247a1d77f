#pragma once

#include <zlib.h>

#include <string>
#include <utility>
#include <vector>

namespace ablate {

// A zip archive of uncompressed files.
inline std::string zip_of(const std::vector<std::pair<std::string, std::string>>& files) {
  const auto number = [](size_t value, int bytes) {
    std::string written;
    for (int i = 0; i < bytes; ++i) written += static_cast<char>(value >> (8 * i));
    return written;
  };
  std::string body;
  std::string directory;
  for (const auto& [name, content] : files) {
    const std::string facts = number(20, 8) + number(33, 2) +
                              number(crc32_z(0, reinterpret_cast<const Bytef*>(content.data()), content.size()), 4) +
                              number(content.size(), 4) + number(content.size(), 4) + number(name.size(), 4);
    directory.append("PK\1\2")
        .append(number(20, 2))
        .append(facts)
        .append(10, '\0')
        .append(number(body.size(), 4))
        .append(name);
    body.append("PK\3\4").append(facts).append(name).append(content);
  }
  return body + directory + "PK\5\6" + number(0, 4) + number(files.size(), 2) + number(files.size(), 2) +
         number(directory.size(), 4) + number(body.size(), 4) + number(0, 2);
}

// A workbook whose one XML file serves as each of its parts.
inline std::string workbook_of(const std::string& elements) {
  const std::string links = R"(<a><Relationship Id="1" Type="a/officeDocument" Target="/all.xml"/>)"
                            R"(<Relationship Type="a/styles" Target="all.xml"/>)"
                            R"(<Relationship Type="a/sharedStrings" Target="all.xml"/></a>)";
  return zip_of({{"_rels/.rels", links},
                 {"_rels/all.xml.rels", links},
                 {"all.xml", R"(<a><sheet name="one" r:id="1"/>)" + elements + "</a>"}});
}

}  // namespace ablate
