// The report: one HTML page that needs no other file and runs no script.
#pragma once

#include "apps/eval/results.h"

namespace nvc::eval {

[[nodiscard]] std::string report_html(const Results& results);

}  // namespace nvc::eval
