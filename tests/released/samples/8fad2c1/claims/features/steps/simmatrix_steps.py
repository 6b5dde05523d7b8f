import simmatrix_bdd.steps
