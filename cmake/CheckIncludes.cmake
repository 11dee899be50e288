# Fails if a file under FOLDER includes a header of lib/ that is in none of the VISIBLE folders.
# The folders of lib/ are the ones whose names start with a capital.

list(JOIN VISIBLE "|" allowed)
file(GLOB_RECURSE files "${FOLDER}/*.cpp" "${FOLDER}/*.h")
foreach(file IN LISTS files)
  file(STRINGS "${file}" lines REGEX "^#include \"[A-Z]")
  list(FILTER lines EXCLUDE REGEX "\"(${allowed})/")
  foreach(line IN LISTS lines)
    message(SEND_ERROR "${file}: ${line}: its CMakeLists.txt does not list that folder in USES")
  endforeach()
endforeach()
