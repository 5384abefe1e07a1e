-- barrier.py in Murphi.
const
  N: 3;
  ROUNDS: 3;
type
  Thread: scalarset(N);
  Place: enum {Note, Sign, Arrive, Wait, Reset, Flip, Who, Look, Done};
var
  count: 0..N;
  sense: boolean;
  last: Thread;
  other: array [Thread] of Thread;
  reached, turn: array [Thread] of 0..ROUNDS;
  at: array [Thread] of Place;

startstate begin
  count := 0; sense := false; undefine last; undefine other;
  for t: Thread do at[t] := Note; turn[t] := 1; reached[t] := 0; end;
end;

ruleset t: Thread do
  rule at[t] = Note ==> begin reached[t] := turn[t]; at[t] := Sign; end;
  rule at[t] = Sign ==> begin last := t; at[t] := Arrive; end;
  rule at[t] = Arrive ==> begin at[t] := count < N - 1 ? Wait : Reset; count := count + 1; end;
  rule at[t] = Wait & sense = (turn[t] % 2 = 1) ==> begin at[t] := Who; end;
  rule at[t] = Reset ==> begin count := 0; at[t] := Flip; end;
  rule at[t] = Flip ==> begin sense := turn[t] % 2 = 1; at[t] := Who; end;
  rule at[t] = Who ==> begin other[t] := last; at[t] := Look; end;
  rule at[t] = Look ==> begin
    assert reached[other[t]] >= turn[t] "a thread is left behind";
    undefine other[t];
    if turn[t] = ROUNDS then at[t] := Done; else turn[t] := turn[t] + 1; at[t] := Note; end;
  end;
end;

rule forall t: Thread do at[t] = Done end ==> begin end;
