// Pixel format conversion, one pixel at a time.
#include "kernels/reference/install.h"
#include "kernels/runtime/parallel.h"

namespace nvc::reference {
namespace {

void convert_pixels(Queue& queue, const PixelArgs& args) {
  parallel_for(queue, args.height, [&](int y) {
    // The bytes that are stored cannot alias a copy, so it stays in registers.
    const PixelArgs own = args;
    for (int x = 0; x < own.width; ++x) own.compute(x, y);
  });
}

}  // namespace

void install_pixels(KernelTable& table) { table.pixels = convert_pixels; }

}  // namespace nvc::reference
