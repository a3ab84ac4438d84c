# Writes gram.1, with the options that the program GRAM lists.
execute_process(COMMAND ${GRAM} --help OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "(\n  -[^\n]*)+" OPTIONS "${help}")
string(REGEX REPLACE "\n  (-[^ ]+) ([^ ]*) +([^\n]*)" ".TP\n.BI \"\\1 \" \"\\2\"\n\\3\n" OPTIONS
       "${OPTIONS}")
string(REPLACE "-" "\\-" OPTIONS "${OPTIONS}")
string(STRIP "${OPTIONS}" OPTIONS)
configure_file(${CMAKE_CURRENT_LIST_DIR}/gram.1.in gram.1 @ONLY)
