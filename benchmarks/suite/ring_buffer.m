-- ring_buffer.py in Murphi.
const
  N: 2;
  SLOTS: 2;
type
  Producer: scalarset(N);
  Consumer: scalarset(N);
  Place: enum {Load, Test, Claim, Use, Publish, Done};
  Local: record place: Place; at: 0..N; end;
var
  head, tail: 0..N;
  sequence: array [0..SLOTS - 1] of 0..N + SLOTS;
  item: array [0..SLOTS - 1] of -1..N;
  producers: array [Producer] of Local;
  consumers: array [Consumer] of Local;

procedure step(var me: Local; var edge: 0..N; ahead: 0..1); begin
  switch me.place
  case Load: me.at := edge; me.place := Test;
  case Test:
    if sequence[me.at % SLOTS] = me.at + ahead then me.place := Claim; else clear me; end;
  case Claim:
    if edge = me.at then edge := edge + 1; me.place := Use; else clear me; end;
  case Use:
    if ahead = 0 then item[me.at % SLOTS] := me.at;
    else assert item[me.at % SLOTS] = me.at "the wrong item is taken"; end;
    me.place := Publish;
  case Publish:
    sequence[me.at % SLOTS] := me.at + (ahead = 0 ? 1 : SLOTS); me.at := 0; me.place := Done;
  end;
end;

startstate begin
  head := 0; tail := 0; clear producers; clear consumers;
  for i: 0..SLOTS - 1 do sequence[i] := i; item[i] := -1; end;
end;

ruleset p: Producer do rule producers[p].place != Done ==> begin step(producers[p], tail, 0); end; end;
ruleset c: Consumer do rule consumers[c].place != Done ==> begin step(consumers[c], head, 1); end; end;

rule forall c: Consumer do consumers[c].place = Done end ==> begin end;
