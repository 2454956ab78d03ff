# An application on a state tracker on a driver, layered as a GL program is on Mesa. See docs/tracing.md.
project('layers', 'c', 'cpp', default_options: ['buildtype=debugoptimized', 'warning_level=2'])

hotlens = dependency('hotlens')

driver = shared_library('driver', 'driver.c', dependencies: hotlens)
tracker = shared_library('tracker', 'tracker.c', dependencies: hotlens, link_with: driver)
executable('app', 'app.cpp', dependencies: hotlens, link_with: tracker)
