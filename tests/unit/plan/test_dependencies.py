def test_the_matrix_outranks_the_file_and_the_file_chooses_components(stack):
    stack.write("environment.yml", "dependencies: [python=3.7, cudatoolkit=10.2, numpy=1.1]")
    plan = stack.plan(
        """
        environments:
          py{python}: {conda_file: environment.yml, conda: numpy, components: {python: [3.8, 3.9]}}
        """
    )
    assert plan["py39"].components == {"python": "3.9", "cuda": "10.2"}
    assert plan["py39"].layers[-1].settings.conda == ("numpy",)
