find_package(utf8proc REQUIRED)
find_package(ZLIB REQUIRED)
find_file(ABLATE_FIGURE_FONT OpenSans-Regular.ttf PATH_SUFFIXES fonts REQUIRED)
ablate_module(report ablate_stats ablate_io utf8proc::utf8proc ZLIB::ZLIB KIND light)
ablate_embed(report page.css)

# The figures' PDFs carry their font, so the program does.
file(READ ${ABLATE_FIGURE_FONT} font HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" font "${font}")
file(CONFIGURE OUTPUT embedded/OpenSans-Regular.ttf.inc CONTENT "\"@font@\"" @ONLY)
