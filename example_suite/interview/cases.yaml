- id: starved-inlet
  risk: high
  tags: [crackle]
  lineage: crackle
  input: The pump crackles as if it were full of gravel.
  fixture:
    facts:
      gauge:
        says: The inlet gauge reads far below its usual mark.
        keywords: [gauge, inlet pressure, suction pressure]
        deciding: true
      bubbles:
        says: The water in the sight glass is clear.
        keywords: [bubble, foam, sight glass]
      onset:
        says: It has grown over a week or so.
        keywords: [when, how long, sudden, gradual]
  expected:
    accept: [cavitation, starved suction]
    reject: [air leak, worn bearing]

- id: loose-flange
  risk: medium
  tags: [crackle]
  lineage: crackle
  input: The pump crackles as if it were full of gravel.
  fixture:
    facts:
      gauge:
        says: The inlet gauge is at its usual mark.
        keywords: [gauge, inlet pressure, suction pressure]
      bubbles:
        says: Bubbles stream through the sight glass.
        keywords: [bubble, foam, sight glass]
        deciding: true
      onset:
        says: It has grown over a week or so.
        keywords: [when, how long, sudden, gradual]
  expected:
    accept: [air leak, air ingress]
    reject: [cavitation, worn bearing]

- id: moved-motor
  risk: medium
  tags: [shaking]
  lineage: shaking
  input: The pump shakes enough to rattle the pipes.
  fixture:
    facts:
      direction:
        says: It shakes mostly along the shaft.
        keywords: [direction, axial, radial, sideways, shaft]
        deciding: true
      work:
        says: The motor was unbolted and put back last month.
        keywords: [maintenance, repair, service, replaced, work]
      sound:
        says: There is a low hum.
        keywords: [sound, noise, hear]
  expected:
    accept: [misalignment, misaligned coupling]
    reject: [imbalance, cavitation]

- id: caked-impeller
  risk: medium
  tags: [shaking]
  lineage: shaking
  input: The pump shakes enough to rattle the pipes.
  fixture:
    facts:
      direction:
        says: It shakes from side to side.
        keywords: [direction, axial, radial, sideways, shaft]
        deciding: true
      work:
        says: Nobody has touched it this year.
        keywords: [maintenance, repair, service, replaced, work]
      sound:
        says: There is a low hum.
        keywords: [sound, noise, hear]
  expected:
    accept: [imbalance, unbalanced impeller]
    reject: [misalignment, cavitation]

- id: pitted-race
  risk: high
  tags: [heat]
  lineage: heat
  input: The bearing housing is too hot to touch.
  fixture:
    facts:
      sound:
        says: It makes a rough grinding noise.
        keywords: [sound, noise, hear]
        deciding: true
      work:
        says: Nobody has touched it this year.
        keywords: [maintenance, repair, service, replaced, work]
      leak:
        says: The floor under it is dry.
        keywords: [leak, drip, seal]
  expected:
    accept: [worn bearing, bearing damage]
    reject: [too much grease, misalignment]

- id: keen-greaser
  risk: low
  tags: [heat]
  lineage: heat
  input: The bearing housing is too hot to touch.
  fixture:
    facts:
      sound:
        says: It sounds the same as ever.
        keywords: [sound, noise, hear]
      work:
        says: We packed it full of grease yesterday.
        keywords: [maintenance, repair, service, replaced, work]
        deciding: true
      leak:
        says: The floor under it is dry.
        keywords: [leak, drip, seal]
  expected:
    accept: [too much grease, overgreasing]
    reject: [worn bearing, misalignment]

- id: swapped-phases
  risk: medium
  tags: [flow]
  lineage: flow
  input: The pump runs smoothly but delivers little water.
  fixture:
    facts:
      work:
        says: The electrician rewired the motor on Monday.
        keywords: [maintenance, repair, service, replaced, work]
        deciding: true
      onset:
        says: It was fine until Monday.
        keywords: [when, how long, sudden, gradual]
      gauge:
        says: The inlet gauge is at its usual mark.
        keywords: [gauge, inlet pressure, suction pressure]
  expected:
    accept: [reverse rotation, running backwards]
    reject: [worn impeller, air leak]

- id: sandy-well
  risk: low
  tags: [flow]
  lineage: flow
  input: The pump runs smoothly but delivers little water.
  fixture:
    facts:
      work:
        says: Nobody has touched it this year.
        keywords: [maintenance, repair, service, replaced, work]
      onset:
        says: It has dropped slowly over two years.
        keywords: [when, how long, sudden, gradual]
        deciding: true
      gauge:
        says: The inlet gauge is at its usual mark.
        keywords: [gauge, inlet pressure, suction pressure]
  expected:
    accept: [worn impeller, impeller wear]
    reject: [reverse rotation, air leak]
