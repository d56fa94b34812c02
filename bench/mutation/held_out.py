from bench.mutation.plan import Table

TABLE = Table()
