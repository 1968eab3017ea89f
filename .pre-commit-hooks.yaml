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
