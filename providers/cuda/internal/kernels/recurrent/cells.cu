// What a recurrent layer does between its products. Each thread has one hidden unit of one sequence in one direction.
#include "../param/element.cuh"
#include "../param/vector.cuh"
#include "params.cuh"

struct Unit {
  const cellParams& p;
  int64_t index, unit, sequence, direction, time, length;

  DEVICE explicit Unit(const cellParams& params) : p(params), index(thread_index()) {
    direction = index, unit = take_axis(direction, p.Hidden), sequence = take_axis(direction, p.Batch);
    time = exists() && p.Layer.Reverse[direction] ? p.Steps - 1 - p.Step : p.Step;
    length = p.At.Lengths ? element<int32_t>(p.At.Lengths, sequence) : p.Steps;
  }

  DEVICE bool exists() const { return direction < p.Layer.Directions; }

  // outer is its place in the initial and final states.
  DEVICE int64_t outer() const { return p.Layer.BatchFirst ? (sequence * p.Layer.Directions + direction) * p.Hidden + unit : index; }

  DEVICE int64_t row() const { return p.Layer.BatchFirst ? sequence * p.Steps + time : time * p.Batch + sequence; }

  DEVICE int64_t output() const {
    int64_t line = p.Layer.BatchFirst ? row() * p.Layer.Directions + direction : (time * p.Layer.Directions + direction) * p.Batch + sequence;
    return line * p.Hidden + unit;
  }

  DEVICE float gate_in(Pointer from, int64_t line, int gate) const {
    return from ? element<float>(from, (line * p.Layer.Cell + gate) * p.Hidden + unit) : 0.0f;
  }

  DEVICE float from_input(int gate) const { return gate_in(p.Projected, row() * p.Layer.Directions + direction, gate) + gate_in(p.At.Bias, 2 * direction, gate); }
  DEVICE float from_state(int gate) const { return gate_in(p.Recurrent, direction * p.Batch + sequence, gate) + gate_in(p.At.Bias, 2 * direction + 1, gate); }
  DEVICE float sum(int gate) const { return from_input(gate) + from_state(gate); }

  DEVICE float peep(int gate, float c) const { return p.At.Peepholes ? element<float>(p.At.Peepholes, (3 * direction + gate) * p.Hidden + unit) * c : 0.0f; }

  DEVICE float apply(int function, float x) const {
    const Activation& a = p.Layer.Functions[direction][function];
    return activate_by_call(a.Kind, a.Alpha, a.Beta, x);
  }

  DEVICE float open(int function, float x) const {
    return apply(function, p.Layer.Clip > 0 ? clamp_above(clamp_below(x, -p.Layer.Clip), p.Layer.Clip) : x);
  }

  DEVICE float next_gru(float h) const {
    float candidate = open(1, p.Layer.LinearBeforeReset ? from_input(2) + open(0, sum(1)) * from_state(2) : sum(2));
    return (h - candidate) * open(0, sum(0)) + candidate;
  }

  DEVICE float next_lstm(float& c) const {
    float input = open(0, sum(0) + peep(0, c)), forget = p.Layer.CoupledGates ? 1 - input : open(0, sum(2) + peep(2, c));
    c = c * forget + input * open(1, sum(3));
    return open(0, sum(1) + peep(1, c)) * apply(2, c);
  }
};

KERNEL(begin_states, cellParams, threads) {
  Unit u(p);
  if (!u.exists()) return;
  if (u.length < 0 || u.length > p.Steps) report_fault(p.Fault, u.length);
  element<float>(p.H, u.index) = p.At.InitialH ? element<float>(p.At.InitialH, u.outer()) : 0.0f;
  element<float>(p.C, u.index) = p.At.InitialC ? element<float>(p.At.InitialC, u.outer()) : 0.0f;
}

KERNEL(reset_states, cellParams, threads) {
  Unit u(p);
  if (u.exists()) element<float>(p.Reset, u.index) = u.open(0, u.sum(1)) * element<float>(p.H, u.index);
}

KERNEL(advance_states, cellParams, threads) {
  Unit u(p);
  if (!u.exists()) return;
  float y = 0, &h = element<float>(p.H, u.index);
  if (u.time < u.length) h = y = p.Layer.Cell == LSTM ? u.next_lstm(element<float>(p.C, u.index)) : p.Layer.Cell == GRU ? u.next_gru(h) : u.open(0, u.sum(0));
  if (p.At.Y) element<float>(p.At.Y, u.output()) = y;
}

KERNEL(end_states, cellParams, threads) {
  Unit u(p);
  if (!u.exists()) return;
  if (p.At.FinalH) element<float>(p.At.FinalH, u.outer()) = u.length > 0 ? element<float>(p.H, u.index) : 0.0f;
  if (p.At.FinalC) element<float>(p.At.FinalC, u.outer()) = u.length > 0 ? element<float>(p.C, u.index) : 0.0f;
}
