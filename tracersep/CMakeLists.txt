# The package is installed beside the two modules, where Slicer's Python finds it.
file(GLOB_RECURSE PACKAGE_SCRIPTS CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.py)

slicerMacroBuildScriptedModule(
  NAME TracerSepPackage
  SCRIPTS ${PACKAGE_SCRIPTS}
  WITH_SUBDIR
  )
