- insert:
    - id: holdfast
      name: holdfast-dsh
