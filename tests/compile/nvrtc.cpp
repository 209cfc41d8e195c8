// usage: test_nvrtc FILE OPTION...
// Compiles a file to machine code with NVRTC, which needs no GPU and has none of the host's headers.

#include <nvrtc.h>

#include <cstddef>
#include <iostream>
#include <string>

int main(int argc, char** argv) {
  const std::string source = "#include \"" + std::string(argv[1]) + "\"\n";
  nvrtcProgram program = nullptr;
  if (nvrtcCreateProgram(&program, source.c_str(), nullptr, 0, nullptr, nullptr) != NVRTC_SUCCESS) return 1;
  const nvrtcResult result = nvrtcCompileProgram(program, argc - 2, argv + 2);

  std::size_t bytes = 0;
  nvrtcGetProgramLogSize(program, &bytes);
  std::string log(bytes, '\0');
  nvrtcGetProgramLog(program, log.data());
  std::cout << log.c_str();
  nvrtcDestroyProgram(&program);
  return result == NVRTC_SUCCESS ? 0 : 1;
}
