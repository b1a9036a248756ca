target = static_library('fuzz-target', 'target.c', 'fuzzer.c', dependencies: internal_dep)
executable('replay', 'replay.c', link_with: target, dependencies: internal_dep)

# Only tests/fuzz/run builds these, since they need clang.
foreach parser : ['msgpack', 'onnx', 'onnxtxt', 'rules']
  executable('fuzz-' + parser, link_whole: target, dependencies: internal_dep,
             link_args: '-fsanitize=fuzzer', build_by_default: false)
endforeach
