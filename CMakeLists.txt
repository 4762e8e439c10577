cmake_minimum_required(VERSION 3.28.0...3.28.0 FATAL_ERROR)

project(TracerSep)

# The project has no public address yet. Set it here and in Resources/Packaging/TracerSep.json.
set(EXTENSION_HOMEPAGE "https://example.org/SlicerTracerSep")
set(EXTENSION_CATEGORY "Nuclear Medicine")
set(EXTENSION_CONTRIBUTORS "TracerSep contributors")
set(EXTENSION_DESCRIPTION "Outlines lung tumours in PET, and reports kidney function from dynamic scintigraphy by factor analysis. For research use.")
set(EXTENSION_ICONURL "${EXTENSION_HOMEPAGE}/raw/main/Resources/Icons/TracerSep.png")
set(EXTENSION_SCREENSHOTURLS "${EXTENSION_HOMEPAGE}/raw/main/Resources/Screenshots/overview.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(tracersep)
add_subdirectory(TNNMUSegment)
add_subdirectory(VBFactorAnalysis)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
