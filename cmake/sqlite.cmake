# SQLite is linked statically: as a shared library it would be loaded at the start of every command.
target_link_libraries(formats PUBLIC -l:libsqlite3.a m)
