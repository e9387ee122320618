# What runs in other people's processes: the C library, and the plugins that are built on it.
# Each holds its own copy of anr_common, so a single file can be installed anywhere.
add_library(anr_api OBJECT native/api/model.cpp native/api/stream.cpp)
target_link_libraries(anr_api PUBLIC anr_common)
add_library(anr_plugin OBJECT native/plugins/export/installed_model.cpp native/plugins/export/instance.cpp)
target_link_libraries(anr_plugin PUBLIC anr_common)

# Hidden visibility would still export the standard library's templates.
function(export_only target pattern)
  if(APPLE)
    target_link_options(${target} PRIVATE LINKER:-exported_symbol,_${pattern})
  else()
    set(script ${PROJECT_BINARY_DIR}/${target}.map)
    file(CONFIGURE OUTPUT ${script} CONTENT "{ global: ${pattern}; local: *; };\n")
    target_link_options(${target} PRIVATE LINKER:--version-script=${script})
  endif()
endfunction()

add_library(anr SHARED)
target_link_libraries(anr PRIVATE anr_api)
export_only(anr "anr_*")

foreach(standard ladspa lv2)
  add_library(anr_${standard} MODULE native/plugins/export/${standard}.cpp)
  target_link_libraries(anr_${standard} PRIVATE anr_plugin anr_api)
  set_target_properties(anr_${standard} PROPERTIES PREFIX "")
  export_only(anr_${standard} ${standard}_descriptor)
endforeach()

set_target_properties(anr anr_ladspa anr_lv2 PROPERTIES SUFFIX .so)
install(TARGETS anr anr_ladspa LIBRARY DESTINATION anr/lib)
install(TARGETS anr_lv2 LIBRARY DESTINATION anr/lib/anr.lv2)
install(DIRECTORY native/plugins/export/anr.lv2 DESTINATION anr/lib)
install(FILES native/include/anr.h DESTINATION anr/include)
