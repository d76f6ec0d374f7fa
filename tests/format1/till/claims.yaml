pays:
  says: It pays large sums in full.
  premises:
    large: {slice: "tag:large"}
