from simmatrix_bdd.environment import *
