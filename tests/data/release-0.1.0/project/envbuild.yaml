name: envbuild-released
as_of: 2020-11-20
environments:
  app:
    components: {python: 3.7.5, greeter: 1.2}
    apt: [hello]
    pip: [six==1.15.0, easydict==1.9]
    files: [notes]
    env: {AUDIENCE: world}
    run:
      - greet "$AUDIENCE" >greeting
    checks:
      - name: greeting
        run: grep -x "greeter 1.2 greets world" /opt/project/greeting && python /envbuild/checks/imports.py
        files: imports.py
