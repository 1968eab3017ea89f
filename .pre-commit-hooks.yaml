- id: dsgen-validate
  name: dsgen validate
  description: Check nvinfer and deepstream-app configs.
  language: python
  # The whole tree is searched: a config is judged through the application that names it,
  # and a label file, if it were named, would be taken for a faulty config.
  entry: dsgen validate
  args: [--skip-files, .]
  pass_filenames: false
  files: \.(txt|ya?ml|csv|cfg|conf|config|ini)$
- id: dsgen-check
  name: dsgen --check
  description: Check that a project is generated from its recipe as it now stands.
  language: python
  entry: dsgen --check
  args: [dsgen.ini]
  pass_filenames: false
