name: cyclometry
display_name: cyclometry
contributions:
  commands:
    - id: cyclometry.read
      title: Open a results folder
      python_name: cyclometry.napari.plugin:get_reader
    - id: cyclometry.fields
      title: Choose a field
      python_name: cyclometry.napari.plugin:field_chooser
  readers:
    - command: cyclometry.read
      accepts_directories: true
      filename_patterns: ["*run.json"]
  widgets:
    - command: cyclometry.fields
      display_name: Fields
