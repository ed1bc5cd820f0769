#include "codec/encoder/global_motion.h"

#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "kernels/search/global_flow.h"
#include "kernels/table.h"

namespace nvc {
namespace {

constexpr int kTerms = GlobalMotion::kTerms;
constexpr int kMostPoints = 1536;
constexpr int kFlowRounds = 3;

using Terms = std::array<double, kTerms>;
// Of one reference: the coefficients of x, and of y.
using Polynomials = std::array<Terms, 2>;

struct LatticePoint {
  int cell;
  Terms terms;
};

std::vector<LatticePoint> points_of(const CellLattice& lattice) {
  const CellGrid grid = lattice.points();
  std::vector<LatticePoint> points(grid.size());
  for (int at = 0; at < grid.size(); ++at) {
    const int x = lattice.column(at % grid.width);
    const int y = lattice.row(at / grid.width);
    const GlobalTerms terms(lattice.cells, x, y);
    points[at].cell = y * lattice.cells.width + x;
    for (int k = 0; k < kTerms; ++k) points[at].terms[k] = terms.at[k] * (1.0 / (1 << GlobalTerms::kBits));
  }
  return points;
}

double value_at(const Terms& coefficients, const LatticePoint& point) {
  double sum = 0;
  for (int k = 0; k < kTerms; ++k) sum += coefficients[k] * point.terms[k];
  return sum;
}

// Weighted least squares for a change of the polynomials. Its operations are all rounded exactly.
class LeastSquares {
 public:
  // The point asks for the change c in which (xx xy; xy yy) c = (x; y).
  void add(const LatticePoint& point, const FlowTerms<double>& wish) {
    for (int i = 0; i < kTerms; ++i) {
      const double term = point.terms[i];
      for (int j = 0; j < kTerms; ++j) {
        rows_[i][j] += wish.xx * term * point.terms[j];
        rows_[i][kTerms + j] += wish.xy * term * point.terms[j];
        rows_[kTerms + i][kTerms + j] += wish.yy * term * point.terms[j];
      }
      rows_[i].back() += wish.x * term;
      rows_[kTerms + i].back() += wish.y * term;
    }
  }

  // Only the first `terms` of each polynomial change. Gauss-Jordan elimination.
  void apply(Polynomials& polynomials, int terms) && {
    for (int i = 0; i < kUnknowns; ++i) {
      rows_[i][i] += i % kTerms < terms ? 0.01 : 1e12;
      for (int j = 0; i >= kTerms && j < kTerms; ++j) rows_[i][j] = rows_[j][i];
    }
    for (int i = 0; i < kUnknowns; ++i) {
      for (int j = 0; j < kUnknowns; ++j) {
        const double factor = j == i ? 0 : rows_[j][i] / rows_[i][i];
        for (int k = i; k <= kUnknowns; ++k) rows_[j][k] -= factor * rows_[i][k];
      }
    }
    for (int i = 0; i < kUnknowns; ++i) {
      double& coefficient = polynomials[i / kTerms][i % kTerms];
      coefficient = clamped<double>(coefficient + rows_[i].back() / rows_[i][i], -GlobalMotion::kLargest,
                                    GlobalMotion::kLargest);
    }
  }

 private:
  static constexpr int kUnknowns = 2 * kTerms;
  std::array<std::array<double, kUnknowns + 1>, kUnknowns> rows_{};
};

// Iteratively reweighted least squares: affine at first, and ever less tolerant of what moves otherwise.
Polynomials fit_to_field(std::span<const LatticePoint> points, const MotionCell* field, bool l1) {
  Polynomials fit{};
  for (const double tolerance : {64, 32, 16, 8, 4, 3, 2}) {
    LeastSquares squares;
    for (const LatticePoint& point : points) {
      const MotionCell& cell = field[point.cell];
      if (cell.mode == (l1 ? MotionMode::kL0 : MotionMode::kL1)) continue;
      const double x = (l1 ? cell.l1_x : cell.l0_x) - value_at(fit[0], point);
      const double y = (l1 ? cell.l1_y : cell.l0_y) - value_at(fit[1], point);
      const double weight = 1 / (1 + (x * x + y * y) / (tolerance * tolerance));
      squares.add(point, {weight, 0, weight, weight * x, weight * y});
    }
    std::move(squares).apply(fit, tolerance > 16 ? 3 : kTerms);
  }
  return fit;
}

// Too few to repay the coefficients. A new vector shows as a cell that differs from those to the left and
// above.
bool has_few_vectors(const MotionCell* field, const CellGrid& grid) {
  int corners = 0;
  for (int at = grid.width; at < grid.size(); ++at)
    corners += field[at] != field[at - 1] && field[at] != field[at - grid.width] ? 1 : 0;
  return corners < minimum(70, grid.size() / 16);
}

bool is_nearly_constant(const Polynomials& fit) {
  constexpr double kLeastEnergy = 12;
  double energy = 0;
  for (int k = 1; k < kTerms; ++k) energy += fit[0][k] * fit[0][k] + fit[1][k] * fit[1][k];
  return energy < kLeastEnergy;
}

// A Gauss-Newton step.
void follow_flow(std::span<const LatticePoint> points, const MatchedCell* measured, Polynomials& fit) {
  LeastSquares squares;
  for (const LatticePoint& point : points) {
    const MatchedCell& cell = *measured++;
    const auto real = [](int term) { return term / 256.0; };
    const double xx = real(cell.flow.xx);
    const double xy = real(cell.flow.xy);
    const double yy = real(cell.flow.yy);
    // The vector was rounded. And it takes the steps of both, since the source stays where it is.
    const double x = cell.motion.l0_x - value_at(fit[0], point);
    const double y = cell.motion.l0_y - value_at(fit[1], point);
    // Rounding may have left the terms short of positive definite.
    const double slack = real(2);
    squares.add(point, {xx + slack, xy, yy + slack, xx * x + xy * y - 2 * real(cell.flow.x),
                        xy * x + yy * y - 2 * real(cell.flow.y)});
  }
  std::move(squares).apply(fit, kTerms);
}

GlobalMotion quantised(const std::array<Polynomials, 2>& fits) {
  GlobalMotion motion;
  for (int component = 0; component < 4; ++component) {
    for (int k = 0; k < kTerms; ++k)
      motion.coefficients[component][k] =
          static_cast<int>(std::lround(fits[component / 2][component % 2][k]));
  }
  return motion;
}

}  // namespace

std::optional<GlobalMotion> estimate_global_motion(Device& device, Queue& queue, const MotionCell* searched,
                                                   const PictureView& source, const PictureView& l0,
                                                   const PictureView& l1, bool two_references) {
  CellLattice lattice{cell_grid(source)};
  while (lattice.points().size() > kMostPoints) ++lattice.spacing;
  const std::vector<LatticePoint> points = points_of(lattice);
  const int sides = two_references ? 2 : 1;
  std::array<Polynomials, 2> fits{};
  const Buffer field = device.download(queue, searched, sizeof(MotionCell) * lattice.cells.size());
  queue.wait();
  if (has_few_vectors(field.data<MotionCell>(), lattice.cells)) return std::nullopt;
  for (int side = 0; side < sides; ++side)
    fits[side] = fit_to_field(points, field.data<MotionCell>(), side == 1);
  if (is_nearly_constant(fits[0]) && is_nearly_constant(fits[1])) return std::nullopt;

  const Buffer flow = device.allocate(sizeof(MatchedCell) * points.size() * sides);
  for (int round = 0; round < kFlowRounds; ++round) {
    device.kernels().analysis.global_flow(
        queue, {quantised(fits), lattice, source, l0, l1, two_references, flow.data<MatchedCell>()});
    const Buffer measured = device.download(queue, flow.data(), flow.size());
    queue.wait();
    for (int side = 0; side < sides; ++side)
      follow_flow(points, measured.data<MatchedCell>() + side * points.size(), fits[side]);
  }
  return quantised(fits);
}

}  // namespace nvc
