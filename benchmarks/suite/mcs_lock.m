-- mcs_lock.py in Murphi. An undefined thread stands for nobody.
const
  N: 3;
type
  Thread: scalarset(N);
  Place: enum {Swap, Raise, Link, Wait, Enter, Leave, Look, Reset, Spin, Pass, Done};
var
  tail: Thread;
  successor, other: array [Thread] of Thread;
  waiting: array [Thread] of boolean;
  at: array [Thread] of Place;
  inside: boolean;

startstate begin
  undefine tail; undefine successor; undefine other;
  inside := false;
  for t: Thread do at[t] := Swap; waiting[t] := false; end;
end;

ruleset t: Thread do
  rule at[t] = Swap ==> begin
    if isundefined(tail) then at[t] := Enter; else other[t] := tail; at[t] := Raise; end;
    tail := t;
  end;
  rule at[t] = Raise ==> begin waiting[t] := true; at[t] := Link; end;
  rule at[t] = Link ==> begin successor[other[t]] := t; undefine other[t]; at[t] := Wait; end;
  rule at[t] = Wait & !waiting[t] ==> begin at[t] := Enter; end;
  rule at[t] = Enter ==> begin assert !inside "two hold the lock"; inside := true; at[t] := Leave; end;
  rule at[t] = Leave ==> begin inside := false; at[t] := Look; end;
  rule at[t] = Look ==> begin
    if isundefined(successor[t]) then at[t] := Reset; else other[t] := successor[t]; at[t] := Pass; end;
  end;
  rule at[t] = Reset ==> begin
    if !isundefined(tail) & tail = t then undefine tail; at[t] := Done; else at[t] := Spin; end;
  end;
  rule at[t] = Spin & !isundefined(successor[t]) ==> begin other[t] := successor[t]; at[t] := Pass; end;
  rule at[t] = Pass ==> begin waiting[other[t]] := false; undefine other[t]; at[t] := Done; end;
end;

rule forall t: Thread do at[t] = Done end ==> begin end;
