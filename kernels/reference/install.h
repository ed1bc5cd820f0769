// Each file of kernels enters its own into the table.
#pragma once

#include "kernels/reference/backend.h"

namespace nvc::reference {

void install_network(KernelTable& table);
void install_mix(KernelTable& table);
void install_pictures(KernelTable& table);
void install_pixels(KernelTable& table);
void install_latents(KernelTable& table);
void install_rans(KernelTable& table);
void install_motion(KernelTable& table);
void install_cells(KernelTable& table);

}  // namespace nvc::reference
